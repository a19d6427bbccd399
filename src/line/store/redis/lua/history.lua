-- Reads the dashboard's history.
-- Reply  [string]

return reply(encode(setmetatable(redis.call("LRANGE", HISTORY, 0, -1), LIST)))
