pkg_check_modules(NETPROXY REQUIRED IMPORTED_TARGET
  libbrotlidec libbrotlienc libcares libhs libnghttp2 libnl-3.0 libzstd zlib)

find_package(nlohmann_json REQUIRED)

add_library(netproxy STATIC
  capture/callers.cc
  capture/capture.cc
  capture/firewall.cc
  capture/netlink.cc
  capture/refused_packet.cc
  capture/socket_table.cc
  credentials/authentication.cc
  credentials/base64.cc
  credentials/credentials.cc
  credentials/filter.cc
  credentials/key_names.cc
  credentials/log_text.cc
  credentials/masker.cc
  credentials/needle.cc
  credentials/placeholder.cc
  credentials/scanner.cc
  credentials/settings_text.cc
  credentials/source.cc
  credentials/token_formats.cc
  credentials/token_match.cc
  dns/answer.cc
  dns/name_table.cc
  dns/resolver.cc
  entrance.cc
  gate/budget.cc
  gate/courier.cc
  gate/gate.cc
  gate/hold_queue.cc
  gate/token_counter.cc
  http/bodies.cc
  http/coding.cc
  http/grpc.cc
  http/http1.cc
  http/http1_parser.cc
  http/http2.cc
  http/http2_session.cc
  http/message.cc
  http/websocket.cc
  io/connection.cc
  io/loop.cc
  io/socket.cc
  io/task_group.cc
  login/login_draft.cc
  login/login_file.cc
  login/logins.cc
  login/refresher.cc
  proxy.cc
  relay/logged_connection.cc
  relay/port_bridge.cc
  relay/ssh_agent.cc
  road/admission.cc
  road/journal.cc
  road/websocket_relay.cc
  road/road.cc
  scrub/issued_tokens.cc
  scrub/scrubbed_body.cc
  scrub/scrubber.cc
  tls/authority.cc
  tls/sessions.cc
  tls/trust.cc
  upstream/company_proxy.cc
  upstream/dialer.cc
  upstream/pool.cc
)
target_link_libraries(netproxy PUBLIC audit rules OpenSSL::SSL PRIVATE PkgConfig::NETPROXY nlohmann_json::nlohmann_json)
# It runs a few times a day, and optimising the JSON library takes longer than that.
set_source_files_properties(login/login_file.cc PROPERTIES COMPILE_OPTIONS -O1)
