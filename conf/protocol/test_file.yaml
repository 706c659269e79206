name: test_file
