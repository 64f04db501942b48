from cdrtest.cli import main

main()
