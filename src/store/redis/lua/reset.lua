-- Empties the room, voids its tokens and forgets its sales. Overrides stay.
-- Input  an id for this request, so that a repeat does nothing
-- Reply  null

if saved.reset_by ~= input then
  redis.call("UNLINK", WAITING, LEASES, ACTIVE, TURNS, COOLING_ITEMS, SPENT, ASIDE, PLACES, LOG, BUYERS, RECEIPTS)
  -- Deleting the stream would take the workers' consumer groups with it.
  redis.call("XTRIM", SALES, "MAXLEN", 0)
  state.sold, state.frontier, state.lifetime, state.rebuild_until, state.halt = 0, 0, 0, 0, NEVER_HALTED
  state.reset_at, state.reset_by = stamp(), input
end
return reply("null")
