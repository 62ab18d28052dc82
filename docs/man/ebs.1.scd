# DESCRIPTION

An _activity_ says what to sample, on which CPUs and for how long. It comes from
options, from an XML file, or from both. *ebs run* carries one out and writes a
_result_, which the other commands read. A command line that starts with an
option means *ebs run*.

Results are named r000.ebs, r001.ebs and so on. A command that is given none
reads the newest in the current folder. A perf.data file will do in place of a
result.

If sampling does not work, *ebs doctor* gives the cause and the remedy.

# EXIT STATUS

*0*
	Success.

*1*
	Failure.

*2*
	A wrong option, activity or filter.

*3*
	*ebs diff --fail-above* found a regression.

*ebs run*, *ebs stat* and *ebs top* differ; see *ebs-run*(1).

# FILES

All are under the prefix that ebs was installed to.

include/ebs.h
	The header with which a program marks regions. It needs no library.

share/doc/ebs/
	The manual and examples. docs/README.md leads from a question to its
	command and page, and docs/activities.md describes every setting.

share/ebs/configs/
	Copies of the shipped activities, the event groups and the XML schema, to
	start from. ebs itself has them compiled in.
