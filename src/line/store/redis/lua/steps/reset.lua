-- Empties the room, voids its tokens and forgets its sales. Overrides and revocations stay.
-- Input  an id for this request, so that a repeat does nothing
-- Reply  the number of the reset

local json = require("json")
local reset = require("reset")
local room = require("room")
local step = require("step")

local state = room.state

return step.run(function(request)
  if room.saved.reset_by ~= request then
    reset.empty_room()
    state.reset_at, state.reset_by = room.next_number(), request
  end
  return json.encode(state.reset_at)
end)
