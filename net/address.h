/* Which connections count as coming from one place. */
#ifndef PAWL_NET_ADDRESS_H
#define PAWL_NET_ADDRESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* Returns a key that stands for an IPv4 address, or for the /64 network of an IPv6 address, since
 * one host can use all of that. It is 0 only for loopback, and only unless `counts_loopback`. */
uint64_t address_key(const struct sockaddr_storage *address, bool counts_loopback);

#endif
