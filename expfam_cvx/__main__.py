"""python -m expfam_cvx"""

from expfam_cvx.cli import main

main()
