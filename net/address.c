#include "address.h"

#include <endian.h>
#include <netinet/in.h>
#include <string.h>

/* As an IPv6 network this is multicast, which no connection comes from. */
#define NOT_A_NETWORK (UINT64_C(0xff) << 56)

static uint64_t key_of_four(const void *bytes, bool counts_loopback) {
    uint32_t number = 0;
    memcpy(&number, bytes, sizeof number);
    number = be32toh(number);
    return number >> 24 == IN_LOOPBACKNET && !counts_loopback ? 0 : NOT_A_NETWORK | number;
}

uint64_t address_key(const struct sockaddr_storage *address, bool counts_loopback) {
    if (address->ss_family == AF_INET) {
        return key_of_four(&((const struct sockaddr_in *)address)->sin_addr, counts_loopback);
    }
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    if (IN6_IS_ADDR_V4MAPPED(six)) {
        return key_of_four(six->s6_addr + 12, counts_loopback);
    }
    if (IN6_IS_ADDR_LOOPBACK(six) && !counts_loopback) {
        return 0;
    }
    uint64_t network = 0;
    memcpy(&network, six->s6_addr, sizeof network);
    return network != 0 ? be64toh(network) : NOT_A_NETWORK;
}
