from followspot_cli.main import main

main()
