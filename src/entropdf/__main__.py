from entropdf.cli import main

main()
