-- Merges what a node remembers into a store that was away, and may have lost data.
-- Input  Remembered
-- Reply  Recovered

local function restore()
  note_change()
  state.sold = max(state.sold, seen.sold)
  -- The journal has the counts up to then, so turns that are put back must not be counted again.
  state.counted_up_to = max(state.counted_up_to, seen.data and seen.data.last or 0)
  for _, frontier in ipairs(input.frontiers) do
    local field = line_for(frontier.line).frontier
    state[field] = max(state[field], frontier.score)
  end
  recovery.loss_found(input.rebuild_for)
  if rules.stock and (lacks_sales or is_other_data or input.halted) then
    recovery.doubt_sales(lacks_sales)
  end
  -- What had been spent is unknown, so the budget starts from nothing.
  if rate then
    budget.empty()
  end
end

if lacks_overrides then
  state.overrides, state.adjusted_at = encode(input.overrides), seen.adjusted_at
end
if seen.data then
  witness(seen.data.last)
end
state.reset_at = max(state.reset_at, seen.reset_at or 0)
if is_behind and is_same_sale then
  restore()
else
  recovery.node_returned()
end
return reply(encode({ version = { born = state.born, last = state.last }, lost = is_behind }))
