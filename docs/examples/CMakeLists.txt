cmake_minimum_required(VERSION 3.16)
project(foregrad_examples CXX)
find_package(foregrad 0.1 REQUIRED)

foreach(example classifier custom_op custom_kernel)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} foregrad::foregrad)
endforeach()
