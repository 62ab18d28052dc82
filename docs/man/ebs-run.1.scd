# SIGNALS

ebs passes the signals that are sent to it on to a launched application. With
*--paused*, SIGUSR1 turns sampling on and SIGUSR2 turns it off instead.

# EXIT STATUS

If the application ended by itself, its own status. If it died of a signal, so
does ebs. Otherwise:

*0*
	The activity ended before the application, or there was none.

*2*
	A wrong option or activity. Nothing was started.

*125*
	ebs failed.

*126*, *127*
	The command cannot be run, or was not found.
