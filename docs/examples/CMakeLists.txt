cmake_minimum_required(VERSION 3.16)
project(foregrad_examples CXX)
find_package(foregrad 0.1 REQUIRED)

foreach(example classifier cnn rnn gpt2 live custom_op)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} foregrad::foregrad)
endforeach()

# emucc compiles a kernel for the device emu.
add_custom_command(OUTPUT custom_kernel.o DEPENDS custom_kernel.cu
  COMMAND ${foregrad_PREFIX}/bin/emucc -std=c++20 -I${foregrad_PREFIX}/include -ccbin ${CMAKE_CXX_COMPILER}
          -c ${CMAKE_CURRENT_SOURCE_DIR}/custom_kernel.cu -o custom_kernel.o)
add_executable(custom_kernel custom_kernel.o)
set_target_properties(custom_kernel PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(custom_kernel foregrad::foregrad)
