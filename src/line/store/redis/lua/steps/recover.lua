-- Merges what a node remembers into a store that was away, and may have lost data.
-- Input  Remembered
-- Reply  Recovered

local budget = require("budget")
local caller = require("caller")
local json = require("json")
local lines = require("line")
local recovery = require("recovery")
local room = require("room")
local rules = require("rules")
local step = require("step")

local max, state, seen = math.max, room.state, rules.seen

---@param remembered table
local function restore(remembered)
  room.note_change()
  state.sold = max(state.sold, seen.sold)
  -- The journal has the counts up to then, so turns that are put back must not be counted again.
  state.counted_up_to = max(state.counted_up_to, seen.data and seen.data.last or 0)
  for _, frontier in ipairs(remembered.frontiers) do
    local field = lines.get(frontier.line).frontier
    state[field] = max(state[field], frontier.score)
  end
  recovery.loss_found(remembered.rebuild_for)
  local may_lack_sales = caller.saw_other_data and remembered.may_have_sold
  if rules.stock and (caller.saw_more_sales or may_lack_sales or remembered.halted) then
    recovery.doubt_sales(caller.saw_more_sales)
  end
  -- What had been spent is unknown, so the budget starts from nothing.
  budget.empty()
end

---@param remembered table
local function recover(remembered)
  if caller.has_newer_overrides then
    state.overrides, state.adjusted_at = json.encode(remembered.overrides), seen.adjusted_at
  end
  if seen.data then
    room.note_number(seen.data.last)
  end
  state.reset_at = max(state.reset_at, seen.reset_at or 0)
  if caller.is_ahead and caller.is_same_sale then
    restore(remembered)
  else
    recovery.node_returned()
  end
  return json.encode({ version = { born = state.born, last = state.last }, lost = caller.is_ahead })
end

return step.run(recover, { mends_loss = true })
