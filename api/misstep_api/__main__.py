from misstep_api.entry import main

main()
