/* Launch scripts often set PYTHONPATH anew, which would drop the recorder without a word. This puts its
 * folder back in front as each process starts, before Python reads the variable. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void keep_recorder_on_the_path(void) {
    const char* folder = getenv("CLAIMGATE_TRACE_PYTHONPATH");
    const char* path = getenv("PYTHONPATH");
    if (folder == NULL || (path != NULL && strncmp(path, folder, strlen(folder)) == 0)) {
        return;
    }
    /* An empty entry would stand for the current folder. */
    const int has_own = path != NULL && path[0] != '\0';
    const size_t size = strlen(folder) + (has_own ? 1 + strlen(path) : 0) + 1;
    char* joined = malloc(size);
    if (joined != NULL) {
        snprintf(joined, size, "%s%s%s", folder, has_own ? ":" : "", has_own ? path : "");
        setenv("PYTHONPATH", joined, 1);
        free(joined);
    }
}
