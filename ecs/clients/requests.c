/* Request systems, and the requests that no system has handled. */
#include "ecs/clients/hub.h"

#include <utf8proc.h>

static request_kind *kind_of(const pawl_hub *hub, const system_plan *plan) {
    for (size_t i = 0; hub != NULL && i < hub->options.request_count; i++) {
        if (strcmp(hub->kinds[i].layout.name, plan->request) == 0) {
            return &hub->kinds[i];
        }
    }
    return NULL;
}

pawl_status hub_connect(system_runner *runner) {
    static const hub_calls calls = {hub_serve, clients_prepare_commit, clients_commit,
                                    clients_fail};
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        const system_plan *plan = runner->catalog.plans[i];
        if (plan->declared.handle == NULL) {
            continue;
        }
        request_kind *kind = kind_of(runner->hub, plan);
        if (kind == NULL || kind->layout.size != plan->declared.request_size) {
            return FAIL(
                PAWL_INVALID, "system \"%s\" handles requests of type \"%s\" with %u bytes, and %s",
                plan->name, plan->request, plan->declared.request_size,
                runner->hub != NULL ? "the hub has no such type" : "the runtime has no hub");
        }
        kind->handler = &runner->executions[i];
        runner->executions[i].request_type = (uint32_t)(kind - runner->hub->kinds);
    }
    if (runner->hub != NULL) {
        runner->hub_calls = &calls;
        listeners_resume(runner);
    }
    return PAWL_OK;
}

/* Copies as much of a reason as fits in a reply, in whole characters. */
static void keep_reason(const char *reason, char kept[PAWL_MAX_REPLY_BYTES + 1]) {
    const utf8proc_ssize_t most = (utf8proc_ssize_t)strnlen(reason, PAWL_MAX_REPLY_BYTES);
    utf8proc_ssize_t length = 0;
    utf8proc_int32_t character = 0;
    for (utf8proc_ssize_t step = 0;
         (step = utf8proc_iterate((const utf8proc_uint8_t *)reason + length, most - length,
                                  &character)) > 0;) {
        length += step;
    }
    memcpy(kept, reason, (size_t)length);
    kept[length] = '\0';
}

/* Handles one request in a commit of its own, or refuses it. It fails only if it cannot
 * even do that. */
static pawl_status serve_one(context *lead, const pawl_request *request) {
    system_execution *execution = lead->execution;
    char reason[PAWL_MAX_REPLY_BYTES + 1];
    reason[0] = '\0';
    context_before_body();
    pawl_status status = execution->plan->declared.handle(&lead->exposed, request);
    if (UNLIKELY(status == PAWL_ABORTED) && lead->misuse.status == PAWL_OK &&
        error_abort_reason() != NULL) {
        keep_reason(error_abort_reason(), reason);
    }
    status = execution_commit(execution, context_after_body(lead, status), TURN_FIRING);
    if (LIKELY(status == PAWL_OK)) {
        return PAWL_OK;
    }
    if (status != PAWL_ABORTED && execution->request_failure.status == PAWL_OK) {
        error_save(&execution->request_failure,
                   FAIL(status, "a request was refused: %s", pawl_last_error()));
    }
    PAWL_TRY(pawl_clients_refuse(&lead->clients, request->ticket,
                                 reason[0] != '\0' ? reason : "the request failed"));
    lead->clients.committed_bytes = lead->clients.effects.size;
    execution->requests_failed++;
    return PAWL_OK;
}

pawl_status hub_serve(context *lead) {
    request_kind *kind = &lead->execution->runner->hub->kinds[lead->execution->request_type];
    const pawl_requests *batch = &kind->batch;
    /* What the gate did is not to be undone with the first request. */
    if (batch->count > 0 && lead->execution->plan->declared.should_run != NULL) {
        PAWL_TRY(execution_commit(lead->execution, PAWL_OK, TURN_FIRING));
    }
    for (size_t i = 0; i < batch->count; i++) {
        PAWL_TRY(
            serve_one(lead, &(pawl_request){(const uint8_t *)batch->values + i * kind->layout.size,
                                            batch->tickets[i], batch->entities[i]}));
        atomic_store_explicit(&kind->served, ++lead->entities, memory_order_relaxed);
    }
    return PAWL_OK;
}

uint64_t hub_drop_unhandled(pawl_hub *hub) {
    static const char reason[] = "not handled";
    uint64_t count = 0;
    for (const request_kind *kind = hub->kinds; kind < hub->kinds + hub->options.request_count;
         kind++) {
        for (size_t i = atomic_load(&kind->served); i < kind->batch.count; i++, count++) {
            const pawl_ticket *ticket = &kind->batch.tickets[i];
            session_reply(&hub_session(hub, ticket->client)->state, ticket->sequence,
                          ticket->sequence, PAWL_REPLY_DROPPED, reason, sizeof reason - 1);
        }
    }
    return count;
}
