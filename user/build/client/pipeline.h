/*
 * In `cc -E a.c | sed ... >a.i`, the recipe's status is sed's. So make keeps a.i, though the step
 * that should have filled it was cut short.
 */
#pragma once

/*
 * Follows stdout through the pipes of sibling processes to the file that it ends in, and dates that
 * 1970 once they have ended. It closes stdout if that is such a pipe.
 */
void pipeline_backdate_target(void);
