-- Empties the room, voids its tokens and forgets its sales. Overrides and revocations stay.
-- Input  an id for this request, so that a repeat does nothing
-- Reply  the number of the reset

if saved.reset_by ~= input then
  redis.call("UNLINK", ACTIVE, TURNS, COOLING_ITEMS, SPENT, ASIDE, PLACES, LOG, BUYERS, RECEIPTS)
  redis.call("UNLINK", PROVISIONAL, CHECKOUTS, CHECKOUT_ENDS, STAFF_TURNS, ADDRESSES, INVITED, SOURCES)
  redis.call("UNLINK", COUNTS, DEPARTURES)
  state.last_firm = 0
  for _, line in ipairs(lines) do
    redis.call("UNLINK", line.waiting, line.leases)
    state[line.frontier], state[line.swept_to] = 0, 0
  end
  -- Deleting the stream would take the workers' consumer groups with it.
  redis.call("XTRIM", SALES, "MAXLEN", 0)
  for _, name in ipairs({ "sold", "lifetime", "noted_lifetime", "newer_lifetime", "older_until", "all_until" }) do
    state[name] = 0
  end
  recovery.room_reset()
  state.reset_at, state.reset_by = stamp(), input
end
return reply(encode(state.reset_at))
