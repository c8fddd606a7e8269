stiction_add_program(bench_linear main.cpp ../support/scene.cpp)
