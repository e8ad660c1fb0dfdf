/* Builds the schedule's graph, and derives an order from it. */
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

static bool leads_to(const system_graph *graph, uint32_t from, uint32_t to) {
    return from == to || bits_have(graph->nodes[from].later.words, to);
}

static void add_edge(const system_graph *graph, uint32_t from, uint32_t to) {
    ASSERT(from != to && !leads_to(graph, to, from));
    if (leads_to(graph, from, to)) {
        return;
    }
    bits_add(graph->nodes[from].next.words, to);
    graph->nodes[to].predecessor_count++;
    for (uint32_t i = 0; i < graph->count; i++) {
        if (leads_to(graph, i, from)) {
            bits_add(graph->nodes[i].later.words, to);
            for (uint32_t word = 0; word < SYSTEM_WORDS; word++) {
                graph->nodes[i].later.words[word] |= graph->nodes[to].later.words[word];
            }
        }
    }
}

/* Fails with a message that lists the cycle which an edge from `last` to `first` would close. */
static pawl_status explain_cycle(const system_graph *graph, uint32_t last, uint32_t first) {
    error_set("these systems must each run before the next, in a cycle: \"%s\"",
              graph->plans[last]->name);
    for (uint32_t at = first;;) {
        error_set("%s, \"%s\"", pawl_last_error(), graph->plans[at]->name);
        if (at == last) {
            return PAWL_INVALID;
        }
        const system_set *next = &graph->nodes[at].next;
        for (at = system_set_next(next, 0); !leads_to(graph, at, last);) {
            at = system_set_next(next, at + 1);
        }
    }
}

static pawl_status add_dependency(const system_graph *graph, const system_plan *from,
                                  const system_plan *to) {
    if (from->track < to->track) {
        return PAWL_OK;
    }
    if (!systems_share_dag(from, to)) {
        return FAIL(PAWL_INVALID, "system \"%s\" cannot run before \"%s\", which is in %s",
                    from->name, to->name,
                    from->track > to->track ? "an earlier track" : "another DAG of its track");
    }
    if (leads_to(graph, to->number, from->number)) {
        return explain_cycle(graph, from->number, to->number);
    }
    add_edge(graph, from->number, to->number);
    return PAWL_OK;
}

static pawl_status add_dependencies(const system_graph *graph, const system_plan *plan,
                                    bool after) {
    const char *list = after ? plan->after : plan->before;
    for (name_view name; name_list_next(&list, &name);) {
        uint32_t other = 0;
        while (other < graph->count && !name_equals(name, graph->plans[other]->name)) {
            other++;
        }
        if (other == graph->count) {
            return FAIL(PAWL_INVALID,
                        "system \"%s\" is to run %s \"%.*s\", and there is no such system",
                        plan->name, after ? "after" : "before", NAME_ARGUMENTS(name));
        }
        PAWL_TRY(after ? add_dependency(graph, graph->plans[other], plan)
                       : add_dependency(graph, plan, graph->plans[other]));
    }
    return PAWL_OK;
}

/* Adds an edge between each two colliding systems that have no order yet, from the one added
 * first. Trying the nearest earlier system first leaves most other pairs ordered already. */
static void order_collisions(const system_graph *graph) {
    for (uint32_t to = 1; to < graph->count; to++) {
        for (uint32_t from = to; from-- > 0;) {
            if (graph->plans[from]->track == graph->plans[to]->track &&
                !leads_to(graph, to, from) && !leads_to(graph, from, to) &&
                systems_collide(graph->plans[from], graph->plans[to])) {
                add_edge(graph, from, to);
            }
        }
    }
}

uint32_t schedule_take(const system_schedule *schedule, system_set *ready) {
    uint32_t taken = PAWL_MAX_SYSTEMS;
    for (uint32_t word = 0; word < SYSTEM_WORDS && taken == PAWL_MAX_SYSTEMS; word++) {
        uint64_t critical = ready->words[word] & schedule->critical.words[word];
        taken = critical != 0 ? word * 64 + take_bit(&critical) : taken;
    }
    taken = taken < PAWL_MAX_SYSTEMS ? taken : system_set_next(ready, 0);
    if (taken < PAWL_MAX_SYSTEMS) {
        ready->words[taken / 64] &= ~bit(taken);
    }
    return taken;
}

/* Sorts each track topologically. */
static void find_order(const system_graph *graph, system_schedule *built) {
    uint32_t met[PAWL_MAX_SYSTEMS] = {0};
    uint32_t ordered = 0;
    for (uint32_t track = 0; ordered < graph->count; track++) {
        system_set ready = {{0}};
        for (uint32_t i = 0; i < graph->count; i++) {
            if (graph->plans[i]->track == track && graph->nodes[i].predecessor_count == 0) {
                bits_add(ready.words, i);
            }
        }
        for (uint32_t taken = 0; (taken = schedule_take(built, &ready)) < PAWL_MAX_SYSTEMS;) {
            built->order[ordered++] = taken;
            FOR_EACH_SYSTEM (next, &graph->nodes[taken].next) {
                if (++met[next] == graph->nodes[next].predecessor_count) {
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

/* Asserts the invariants of schedule.h, and that the systems are numbered as catalog.h says. */
static void schedule_check_invariants(const system_schedule *schedule, const system_graph *graph) {
    system_set seen = {{0}};
    uint32_t predecessors[PAWL_MAX_SYSTEMS] = {0};
    for (uint32_t i = 0; i < graph->count; i++) {
        const uint32_t number = schedule->order[i];
        ASSERT(number < graph->count && !bits_have(seen.words, number));
        const system_plan *plan = graph->plans[number];
        const schedule_node *node = &schedule->nodes[number];
        ASSERT(plan->number == number && node->predecessor_count == predecessors[number]);
        FOR_EACH_SYSTEM (earlier, &seen) {
            const system_plan *other = graph->plans[earlier];
            ASSERT(other->track <= plan->track && strcmp(other->name, plan->name) != 0);
            ASSERT(other->track < plan->track || !systems_collide(other, plan) ||
                   leads_to(graph, earlier, number));
        }
        bits_add(seen.words, number);
        uint32_t listed = 0;
        FOR_EACH_SYSTEM (next, &node->next) {
            ASSERT(listed < node->successor_count && node->successors[listed] == next);
            ASSERT(!bits_have(seen.words, next) && bits_have(node->later.words, next));
            ASSERT(graph->plans[next]->track == plan->track);
            predecessors[next]++;
            listed++;
        }
        ASSERT(listed == node->successor_count);
    }
}

pawl_status schedule_build(const os_table *os, system_plan *const *plans, uint32_t count,
                           system_schedule *built) {
    built->nodes = memory_zeroed(os, count * sizeof *built->nodes);
    built->order = memory_zeroed(os, count * sizeof *built->order);
    if (built->nodes == NULL || built->order == NULL) {
        return FAIL_MEMORY();
    }
    const system_graph graph = {plans, count, built->nodes};
    for (uint32_t i = 0; i < count; i++) {
        PAWL_TRY(add_dependencies(&graph, plans[i], true));
        PAWL_TRY(add_dependencies(&graph, plans[i], false));
        if (plans[i]->declared.priority == PAWL_CRITICAL) {
            bits_add(built->critical.words, i);
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        built->nodes[i].dependents = built->nodes[i].later;
    }
    order_collisions(&graph);

    find_order(&graph, built);
    PAWL_TRY(list_edges(os, count, built));
    if (HAS_ASSERTIONS) {
        schedule_check_invariants(built, &graph);
    }
    return PAWL_OK;
}

void schedule_release(const os_table *os, system_schedule *released) {
    memory_release(os, released->nodes);
    memory_release(os, released->order);
    memory_release(os, released->edges);
}
