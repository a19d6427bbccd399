-- Merges what a node remembers into a store that was away, and may have lost data.
-- Input  Memory
-- Reply  Recovered

local wiped = call.known.born ~= 0 and call.known.born ~= state.born
local current = input.reset_at >= state.reset_at
local sales_lost = current and input.sold > state.sold
local lost = behind or sales_lost

witness(call.known.last)
state.reset_at = max(state.reset_at, input.reset_at)
if input.adjusted_at > state.adjusted_at then
  overrides = without_nulls(input.overrides)
  state.overrides, state.adjusted_at = encode(overrides), input.adjusted_at
  rate = rate_in_force()
end
state.repaired_at = max(now, state.last)
state.settle_until = max(state.settle_until, now + (lost and SETTLE_AFTER_LOSS or SETTLE))

if lost and current then
  state.sold = max(state.sold, input.sold)
  state.frontier = max(state.frontier, input.frontier)
  state.rebuild_until = max(state.rebuild_until, now + input.rebuild_for)
  if rules.stock and (sales_lost or (state.halt == NEVER_HALTED and (wiped or input.halted))) then
    state.halt = HALTED
  end
  -- What had been spent is unknown, so the budget starts from nothing.
  if rate then
    state.credit, state.owed, state.spare, state.calm_at = 0, 0, 0, 0
    state.filled_at, state.next_batch = clock, clock + rate.every
  end
end
return reply(encode({ known = { born = state.born, last = state.last }, lost = lost }))
