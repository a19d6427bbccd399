-- Moves each ticket to the ordinary line with the score that it has, unless its response has promoted another.
-- Input  [Promotion]
-- Reply  [Standing]

local constants = require("constants")
local keys = require("keys")
local room = require("room")
local standing = require("standing")
local step = require("step")

return step.run_for_each(function(promotion)
  if redis.call("ZADD", keys.responses, "NX", room.now, promotion.response) == 1 then
    promotion.place.line = constants.ORDINARY
  end
  return standing.look_up(promotion.place)
end)
