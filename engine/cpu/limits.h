// The most that this machine can do, measured on all threads. Each is the best of several tries.
#pragma once

namespace fg::cpu {

double measure_peak_gflops();  // float32 multiply-adds on registers alone
double measure_read_gbps();    // reading memory far larger than the caches

}  // namespace fg::cpu
