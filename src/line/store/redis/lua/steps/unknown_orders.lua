-- Lists the unknown orders that hold an item or a person's one purchase.
-- Input  null
-- Reply  [SentOrder]

local constants = require("constants")
local json = require("json")
local keys = require("keys")
local orders = require("orders")
local room = require("room")
local sorted = require("sorted")
local step = require("step")

return step.run(function()
  local unknown = json.list({})
  for i, id in ipairs(sorted.up_to(keys.unsettled, room.clock, constants.MAX_UNKNOWN_LISTED)) do
    local order = orders.read(id)
    unknown[i] = { id = id, attempt = order.attempt, sent_at = order.sent_at, user = order.user }
  end
  return json.encode(unknown)
end)
