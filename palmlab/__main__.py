from palmlab.cli.main import main

main()
