from linkprob.cli import main

main()
