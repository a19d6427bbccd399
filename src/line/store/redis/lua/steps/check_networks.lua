-- Notes the network on which each pass is used, unless it has been on too many others lately.
-- Input  [NetworkUse]
-- Reply  [whether it is let in]

local constants = require("constants")
local room = require("room")
local rules = require("rules")
local step = require("step")
local turns = require("turns")

return step.run_for_each(function(use)
  local turn = turns.read(use.id)
  if not turn or not rules.networks_per_pass then
    return "true"
  end
  local networks, others = {}, 0
  for network, seen_at in pairs(turn.networks or {}) do
    if network ~= use.network and seen_at > room.now - constants.NETWORK_MEMORY then
      networks[network], others = seen_at, others + 1
    end
  end
  if others >= rules.networks_per_pass then
    return "false"
  end
  networks[use.network] = room.now
  turn.networks = networks
  turns.write(use.id, turn)
  return "true"
end)
