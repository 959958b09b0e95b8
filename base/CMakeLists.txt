add_library(base STATIC
  diagnostics.cc
  digest.cc
  durable.cc
  error.cc
  failure_monitor.cc
  file.cc
  headroom.cc
  json_writer.cc
  path.cc
  spelling.cc
  storage.cc
  text.cc
  unix_socket.cc
)
target_link_libraries(base PUBLIC fmt::fmt OpenSSL::Crypto Threads::Threads PRIVATE spdlog::spdlog)
