-- Frees a room's keys. Its sales stay unless it has consumer groups, and each has read and acknowledged them all.
-- KEYS     the sales stream, and then all the others
-- ARGV[1]  whether to free the sales in any case
-- Reply    how many sales are kept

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

redis.call("UNLINK", unpack(KEYS, 2))
local sales = redis.call("XLEN", KEYS[1])
if sales == 0 or cjson.decode(ARGV[1]) or is_all_read(KEYS[1]) then
  redis.call("UNLINK", KEYS[1])
  sales = 0
end
return encode(sales)
