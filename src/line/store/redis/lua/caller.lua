-- What the calling node has seen, against what is here. A store that is behind a node has lost data.

local room = require("room")
local rules = require("rules")

local state, seen = room.state, rules.seen

local is_same_sale = (seen.reset_at or 0) >= state.reset_at
local saw_later_reset = (seen.reset_at or 0) > state.reset_at
local saw_other_data = seen.data ~= nil and (room.is_new or seen.data.born ~= state.born)
local saw_more_numbers = seen.data ~= nil and seen.data.last > state.last
local saw_more_sales = is_same_sale and seen.sold > state.sold + state.cancelled
local overrides_ahead_by = (seen.adjusted_at or 0) - state.adjusted_at

local caller = {
  -- It has heard of this data's last reset, so its tickets and its count of sales are of the same sale.
  is_same_sale = is_same_sale,
  saw_other_data = saw_other_data,
  saw_later_reset = saw_later_reset,
  has_newer_overrides = overrides_ahead_by > 0,
  has_older_overrides = overrides_ahead_by < 0,
  is_ahead = saw_other_data or saw_more_numbers or saw_later_reset or saw_more_sales or overrides_ahead_by > 0,
}

return caller
