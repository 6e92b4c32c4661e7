# The index as a static library with no Python in it. The module and the C++ tests both link it.
set(index_dir ${CMAKE_CURRENT_LIST_DIR})
set(unicode_tables ${CMAKE_CURRENT_BINARY_DIR}/unicode_tables.inc)

add_custom_command(
  OUTPUT ${unicode_tables}
  COMMAND Python::Interpreter ${index_dir}/text/make_unicode_tables.py ${unicode_tables}
  DEPENDS ${index_dir}/text/make_unicode_tables.py
  VERBATIM)

file(GLOB index_sources CONFIGURE_DEPENDS
  ${index_dir}/search/*.cpp ${index_dir}/storage/*.cpp ${index_dir}/text/*.cpp
  ${index_dir}/writing/*.cpp)
add_library(rgfast_index STATIC ${index_sources} ${index_dir}/snapshot.cpp ${unicode_tables})
target_include_directories(rgfast_index PUBLIC ${index_dir} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(rgfast_index PRIVATE -Wall -Wextra)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Every x86-64 processor since 2008 has it. Wider instructions are chosen at run time.
  target_compile_options(rgfast_index PRIVATE -mpopcnt)
endif()
target_link_libraries(rgfast_index PUBLIC Threads::Threads)
set_target_properties(rgfast_index PROPERTIES CXX_VISIBILITY_PRESET hidden)
