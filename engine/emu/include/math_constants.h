#pragma once

#define CUDART_INF __builtin_inf()
#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN __builtin_nan("")
#define CUDART_NAN_F __builtin_nanf("0x3fffff")
#define CUDART_MAX_NORMAL_F __FLT_MAX__
#define CUDART_PI 3.141592653589793
#define CUDART_PI_F 3.14159265F
#define CUDART_SQRT_TWO_F 1.41421356F
#define CUDART_SQRT_HALF_F 0.707106781F
#define CUDART_L2E_F 1.44269504F
#define CUDART_LN2_F 0.693147181F
