from qcdaemon.cli import main

main()
