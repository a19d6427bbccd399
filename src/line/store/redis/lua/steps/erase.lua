-- Frees a room's keys. Its sales stay unless it has consumer groups, and each has read and acknowledged them all.
-- Keys     all that the room has ever had
-- ARGV[1]  whether to free the sales in any case
-- Reply    how many sales are kept

local json = require("json")
local keys = require("keys")

---@param stream string
local function is_all_read(stream)
  local newest = redis.call("XREVRANGE", stream, "+", "-", "COUNT", 1)[1][1]
  local groups = redis.call("XINFO", "GROUPS", stream)
  for _, fields in ipairs(groups) do
    local group = {}
    for i = 1, #fields, 2 do
      group[fields[i]] = fields[i + 1]
    end
    if group.pending > 0 or group["last-delivered-id"] ~= newest then
      return false
    end
  end
  return #groups > 0
end

for _, key in ipairs(KEYS) do
  if key ~= keys.sales then
    redis.call("UNLINK", key)
  end
end
local sales = redis.call("XLEN", keys.sales)
if sales == 0 or cjson.decode(ARGV[1]) or is_all_read(keys.sales) then
  redis.call("UNLINK", keys.sales)
  sales = 0
end
return json.encode(sales)
