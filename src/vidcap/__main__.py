from vidcap.cli.main import main

main()
