from ridegraph.cli.main import main

main()
