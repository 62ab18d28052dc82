# EXIT STATUS

As for *ebs-run*(1). With *--repeat*, that of the first run that failed.
