-- Tries each command that Ropeline uses, on keys that are gone again when it ends.
-- Keys   `hash`, `list`, `set`, `sorted` and `stream`
-- Reply  the names of the commands that were refused

local json = require("json")
local keys = require("keys")

local hash, list, set, sorted, stream = keys.hash, keys.list, keys.set, keys.sorted, keys.stream
local refused = json.list({})

---@param command string
---@param ... string|number
---@return boolean
local function try(command, ...)
  local outcome = redis.pcall(command, ...)
  if type(outcome) == "table" and outcome.err then
    refused[#refused + 1] = command
    return false
  end
  return true
end

-- Nothing is written that could not be removed.
if not try("UNLINK", unpack(KEYS)) then
  return json.encode(refused)
end

try("TIME")
try("HSET", hash, "a", 1)
try("HSETNX", hash, "a", 1)
try("HINCRBY", hash, "a", 1)
try("HEXISTS", hash, "a")
try("HGET", hash, "a")
try("HMGET", hash, "a")
try("HGETALL", hash)
try("HKEYS", hash)
try("HLEN", hash)
try("HSCAN", hash, 0)
try("HDEL", hash, "a")
try("RPUSH", list, "a")
try("LRANGE", list, 0, -1)
try("LTRIM", list, 0, -1)
try("SADD", set, "a")
try("SISMEMBER", set, "a")
try("ZADD", sorted, 1, "a")
try("ZCARD", sorted)
try("ZCOUNT", sorted, 0, 1)
try("ZINTERCARD", 1, sorted)
try("ZRANGE", sorted, 0, -1)
try("ZRANK", sorted, "a")
try("ZSCORE", sorted, "a")
try("ZREM", sorted, "a")
try("ZREMRANGEBYRANK", sorted, 0, -1)
if try("XADD", stream, "*", "a", 1) then
  try("XINFO", "GROUPS", stream)
end
try("XLEN", stream)
try("XRANGE", stream, "-", "+")
try("XREVRANGE", stream, "+", "-")
try("XTRIM", stream, "MAXLEN", 0)

redis.call("UNLINK", unpack(KEYS))
return json.encode(refused)
