escrow_test(netproxy coding_test.cc filter_test.cc http1_parser_test.cc log_text_test.cc
                     login_draft_test.cc masker_test.cc
                     name_server_test.cc proxy_test.cc request_test.cc task_test.cc token_counter_test.cc
                     websocket_test.cc)
