/* Makes running out of memory an ordinary failure. GLib and the other libraries have no way to
 * return it to their caller, so it ends ebs where it happens. */
#pragma once

/* From now on ebs says so in one line, and exits with `status`. */
void ebs_exit_when_out_of_memory(int status);
