foreach(example hello key_value rpc_client rpc_server)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE sennit::sennit sennit_warnings)
endforeach()
