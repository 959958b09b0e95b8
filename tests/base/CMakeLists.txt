escrow_test(base file_test.cc path_test.cc text_test.cc volatile_disk_test.cc)
