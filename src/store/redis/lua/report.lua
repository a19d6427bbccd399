-- Adds up the nodes' traffic, and keeps the dashboard's history. It touches no line and no turn.
-- Input  Report
-- Reply  Reported

local buckets, requests = {}, 0
for bucket, answers in ipairs(input.traffic.latencies) do
  buckets[bucket], requests = bucket, requests + answers
end
local checks = { passed = 0, failed = 0, unanswered = 0 }
if requests > 0 then
  stir()
end

local last_sequence = string.match(redis.call("HGET", NODES, input.node) or "-1", "%S+")
if input.sequence > tonumber(last_sequence) then
  redis.call("HSET", NODES, input.node, format("%d %d", input.sequence, clock))
  redis.call("HINCRBY", TRAFFIC, "errors", input.traffic.errors)
  for bucket, answers in ipairs(input.traffic.latencies) do
    if answers > 0 then
      redis.call("HINCRBY", TRAFFIC, bucket, answers)
    end
  end
  for outcome in pairs(checks) do
    count("checks_" .. outcome, input.checks[outcome])
  end
end

local nodes, reports = list(), redis.call("HGETALL", NODES)
for i = 1, #reports, 2 do
  if tonumber(string.match(reports[i + 1], " (%d+)")) > clock - NODE_TIMEOUT then
    nodes[#nodes + 1] = reports[i]
  else
    redis.call("HDEL", NODES, reports[i])
  end
end

if given(input.sources) then
  setmetatable(input.sources.top, LIST)
end
local has_room = redis.call("HLEN", SOURCES) < MAX_SUMMARIES or redis.call("HEXISTS", SOURCES, input.node) == 1
if given(input.sources) and has_room then
  redis.call("HSET", SOURCES, input.node, encode(input.sources))
end
local sources, summaries = {}, redis.call("HGETALL", SOURCES)
for i = 1, #summaries, 2 do
  if tonumber(string.match(summaries[i + 1], '"until":(%d+)')) > now then
    sources[#sources + 1] = summaries[i + 1]
  else
    redis.call("HDEL", SOURCES, summaries[i])
  end
end

local adapted = given(input.adapted)
if adapted and given(input.follows) == optional("adapted_at") then
  state.adapted, state.adapted_base = given(adapted.admit) or 0, given(adapted.base) or 0
  state.adapted_strain, state.adapted_at = adapted.strain, adapted.at
end

if given(input.point) and clock >= state.charted_at + HISTORY_STEP then
  state.charted_at = clock
  redis.call("RPUSH", HISTORY, input.point)
  redis.call("LTRIM", HISTORY, -HISTORY_LENGTH, -1)
end

local traffic = { errors = tonumber(redis.call("HGET", TRAFFIC, "errors")) or 0, latencies = {} }
for bucket, answers in ipairs(redis.call("HMGET", TRAFFIC, unpack(buckets))) do
  traffic.latencies[bucket] = tonumber(answers) or 0
end
for outcome in pairs(checks) do
  checks[outcome] = state["checks_" .. outcome]
end
local REPORTED_JSON = '{"nodes":%s,"traffic":%s,"checks":%s,"sources":[%s]}'
return reply(format(REPORTED_JSON, encode(nodes), encode(traffic), encode(checks), table.concat(sources, ",")))
