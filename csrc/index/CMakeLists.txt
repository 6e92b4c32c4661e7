include(core.cmake)

pybind11_add_module(_index bindings.cpp)
target_link_libraries(_index PRIVATE rgfast_index)
install(TARGETS _index LIBRARY DESTINATION rgfast)
