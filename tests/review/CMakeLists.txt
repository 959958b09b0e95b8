escrow_test(review)
target_sources(review_test PRIVATE ../fs/staging.cc)
