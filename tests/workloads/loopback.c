/* loopback [ROUNDS]: the threads "client" and "server" pass a byte back and forth over a TCP
 * connection of their own on the loopback device. The client sleeps for 0.2 ms before each. */
#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

static int listener;

static DISTINCT void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "server");
    int connection = accept(listener, NULL, NULL);
    for (char byte; read(connection, &byte, 1) == 1 && write(connection, &byte, 1) == 1;)
        ;
    return unused;
}

static DISTINCT int ask(int connection)
{
    char byte = 0;
    return write(connection, &byte, 1) == 1 && read(connection, &byte, 1) == 1;
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (struct sockaddr *)&address, &size) ||
        connect(connection, (struct sockaddr *)&address, size)) {
        perror("loopback");
        return 1;
    }
    pthread_t server;
    pthread_create(&server, NULL, serve, NULL);
    pthread_setname_np(pthread_self(), "client");
    int rounds = 0;
    for (; rounds < number_argument(argc, argv, 1, 1000) && ask(connection); rounds++)
        sleep_seconds(0.0002);
    close(connection);
    pthread_join(server, NULL);
    printf("{\"rounds\": %d}\n", rounds);
    return 0;
}
