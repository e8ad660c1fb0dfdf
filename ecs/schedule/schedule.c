#include "ecs/schedule/schedule.h"

#include "ecs/schedule/access.h"

typedef struct system_graph {
    system_plan *const *plans;
    uint32_t count;
    schedule_node *nodes;
} system_graph;

bool systems_share_dag(const system_plan *a, const system_plan *b) {
    return a->track == b->track && strcmp(a->dag, b->dag) == 0;
}

static bool leads_to(const system_graph *in, uint32_t from, uint32_t to) {
    return from == to || bits_have(in->nodes[from].later.words, to);
}

static void add_edge(const system_graph *in, uint32_t from, uint32_t to) {
    if (leads_to(in, from, to)) {
        return;
    }
    bits_add(in->nodes[from].next.words, to);
    in->nodes[to].predecessor_count++;
    for (uint32_t i = 0; i < in->count; i++) {
        if (leads_to(in, i, from)) {
            bits_add(in->nodes[i].later.words, to);
            for (uint32_t word = 0; word < SYSTEM_WORDS; word++) {
                in->nodes[i].later.words[word] |= in->nodes[to].later.words[word];
            }
        }
    }
}

/* The edge from `last` to `first` would close a cycle. */
static pawl_status explain_cycle(const system_graph *in, uint32_t last, uint32_t first) {
    error_set("these systems must each run before the next, in a cycle: \"%s\"",
              in->plans[last]->name);
    for (uint32_t at = first;;) {
        error_set("%s, \"%s\"", pawl_last_error(), in->plans[at]->name);
        if (at == last) {
            return PAWL_INVALID;
        }
        const system_set *next = &in->nodes[at].next;
        for (at = system_set_next(next, 0); !leads_to(in, at, last);) {
            at = system_set_next(next, at + 1);
        }
    }
}

static pawl_status add_dependency(const system_graph *in, const system_plan *from,
                                  const system_plan *to) {
    if (from->track < to->track) {
        return PAWL_OK;
    }
    if (!systems_share_dag(from, to)) {
        return FAIL(PAWL_INVALID, "system \"%s\" cannot run before \"%s\", which is in %s",
                    from->name, to->name,
                    from->track > to->track ? "an earlier track" : "another DAG of its track");
    }
    if (leads_to(in, to->number, from->number)) {
        return explain_cycle(in, from->number, to->number);
    }
    add_edge(in, from->number, to->number);
    return PAWL_OK;
}

static pawl_status add_dependencies(const system_graph *in, const system_plan *plan, bool after) {
    const char *list = after ? plan->after : plan->before;
    for (name_view name; name_list_next(&list, &name);) {
        uint32_t other = 0;
        while (other < in->count && !name_equals(name, in->plans[other]->name)) {
            other++;
        }
        if (other == in->count) {
            return FAIL(PAWL_INVALID,
                        "system \"%s\" is to run %s \"%.*s\", and there is no such system",
                        plan->name, after ? "after" : "before", NAME_ARGUMENTS(name));
        }
        PAWL_TRY(after ? add_dependency(in, in->plans[other], plan)
                       : add_dependency(in, plan, in->plans[other]));
    }
    return PAWL_OK;
}

/* From the nearest earlier system backwards, so that most pairs are ordered already. */
static void order_collisions(const system_graph *in) {
    for (uint32_t to = 1; to < in->count; to++) {
        for (uint32_t from = to; from-- > 0;) {
            if (in->plans[from]->track == in->plans[to]->track && !leads_to(in, to, from) &&
                !leads_to(in, from, to) && systems_collide(in->plans[from], in->plans[to])) {
                add_edge(in, from, to);
            }
        }
    }
}

uint32_t schedule_take(const system_schedule *in, system_set *ready) {
    uint32_t taken = PAWL_MAX_SYSTEMS;
    for (uint32_t word = 0; word < SYSTEM_WORDS && taken == PAWL_MAX_SYSTEMS; word++) {
        uint64_t critical = ready->words[word] & in->critical.words[word];
        taken = critical != 0 ? word * 64 + take_bit(&critical) : taken;
    }
    taken = taken < PAWL_MAX_SYSTEMS ? taken : system_set_next(ready, 0);
    if (taken < PAWL_MAX_SYSTEMS) {
        ready->words[taken / 64] &= ~bit(taken);
    }
    return taken;
}

static void find_order(const system_graph *in, system_schedule *built) {
    uint32_t met[PAWL_MAX_SYSTEMS] = {0};
    uint32_t placed = 0;
    for (uint32_t track = 0; placed < in->count; track++) {
        system_set ready = {{0}};
        for (uint32_t i = 0; i < in->count; i++) {
            if (in->plans[i]->track == track && in->nodes[i].predecessor_count == 0) {
                bits_add(ready.words, i);
            }
        }
        for (uint32_t taken = 0; (taken = schedule_take(built, &ready)) < PAWL_MAX_SYSTEMS;) {
            built->order[placed++] = taken;
            FOR_EACH_SYSTEM (next, &in->nodes[taken].next) {
                if (++met[next] == in->nodes[next].predecessor_count) {
                    bits_add(ready.words, next);
                }
            }
        }
    }
}

static pawl_status list_edges(const os_table *os, uint32_t count, system_schedule *built) {
    size_t edges = 0;
    for (uint32_t i = 0; i < count; i++) {
        edges += built->nodes[i].predecessor_count;
    }
    uint32_t *at = built->edges = memory_allocate(os, edges * sizeof *built->edges);
    for (uint32_t i = 0; at != NULL && i < count; i++) {
        built->nodes[i].successors = at;
        FOR_EACH_SYSTEM (next, &built->nodes[i].next) {
            *at++ = next;
            built->nodes[i].successor_count++;
        }
    }
    return at != NULL ? PAWL_OK : FAIL_MEMORY();
}

pawl_status schedule_build(const os_table *os, system_plan *const *plans, uint32_t count,
                           system_schedule *built) {
    built->nodes = memory_zeroed(os, count * sizeof *built->nodes);
    built->order = memory_zeroed(os, count * sizeof *built->order);
    if (built->nodes == NULL || built->order == NULL) {
        return FAIL_MEMORY();
    }
    const system_graph in = {plans, count, built->nodes};
    for (uint32_t i = 0; i < count; i++) {
        PAWL_TRY(add_dependencies(&in, plans[i], true));
        PAWL_TRY(add_dependencies(&in, plans[i], false));
        if (plans[i]->declared.priority == PAWL_CRITICAL) {
            bits_add(built->critical.words, i);
        }
    }
    order_collisions(&in);
    find_order(&in, built);
    return list_edges(os, count, built);
}

void schedule_release(const os_table *os, system_schedule *released) {
    memory_release(os, released->nodes);
    memory_release(os, released->order);
    memory_release(os, released->edges);
}
