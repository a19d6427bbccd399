-- Renews the leases of those who are in line. It runs for nearly every poll, so it takes only their ids.
-- Input  [id], at least one
-- Reply  [the index, from 0, of each who is in no line, or has a provisional ticket]

local renewed, is_renewed = lease(rules.ticket_lease), {}
for _, line in ipairs(lines) do
  local present, renewals, length = redis.call("HMGET", line.leases, unpack(input)), {}, 0
  for i = 1, #input do
    if present[i] and not is_provisional(present[i]) then
      renewals[length + 1], renewals[length + 2], length = input[i], renewed, length + 2
      is_renewed[i] = true
    end
  end
  if length > 0 then
    redis.call("HSET", line.leases, unpack(renewals))
  end
end

local missing = {}
for i = 1, #input do
  if not is_renewed[i] then
    missing[#missing + 1] = i - 1
  end
end
return reply("[" .. table.concat(missing, ",") .. "]")
