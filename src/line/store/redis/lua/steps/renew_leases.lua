-- Renews the leases of those who are in line. It runs for nearly every poll, so it takes little but their ids.
-- Input  [the line that their tickets name, [id], [each one's own lease, or 0]], with at least one id
-- Reply  [the index, from 0, of each who is not in that line, or has a provisional ticket]

local leases = require("leases")
local lines = require("line")
local rules = require("rules")
local step = require("step")

return step.run(function(input)
  local line, ids, spans = lines.get(input[1]), input[2], input[3]
  local usual, is_provisional = leases.lasting(rules.ticket_lease), leases.is_provisional
  local present, renewals, length, missing = redis.call("HMGET", line.leases, unpack(ids)), {}, 0, {}
  for i = 1, #ids do
    if present[i] and not is_provisional(present[i]) then
      local renewed = spans[i] > 0 and leases.lasting(spans[i]) or usual
      renewals[length + 1], renewals[length + 2], length = ids[i], renewed, length + 2
    else
      missing[#missing + 1] = i - 1
    end
  end
  if length > 0 then
    redis.call("HSET", line.leases, unpack(renewals))
  end
  return "[" .. table.concat(missing, ",") .. "]"
end)
