-- Reports who is present and who holds which shard, after recording a node's heartbeat if there is one.
-- KEYS: the placement hash. ARGV: nothing, or address, shards, ttl in ms, and the fields that the node wants.
-- Returns: the time, the willing nodes, each shard's owner or nil, and the fields that are roles.
local key, address = KEYS[1], ARGV[1]
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- Every field but `shards` holds "<expiry> <address>".
local shards, live = 0, {}
local fields = redis.call('HGETALL', key)
for index = 1, #fields, 2 do
  local field, value = fields[index], fields[index + 1]
  local expiry, holder = string.match(value, '^(%d+) (.*)$')
  if field == 'shards' then
    shards = tonumber(value)
  elseif expiry and tonumber(expiry) > now then
    live[field] = holder
  elseif address then
    redis.call('HDEL', key, field)
  end
end

if address then
  shards = tonumber(ARGV[2])
  local lease = string.format('%.0f ', now + ARGV[3]) .. address
  local wanted = {}
  for index = 4, #ARGV do
    wanted[ARGV[index]] = true
  end
  for field, holder in pairs(live) do
    if holder == address and not wanted[field] then
      live[field] = nil
      redis.call('HDEL', key, field)
    end
  end
  local writes = {'shards', ARGV[2]}
  for field in pairs(wanted) do
    if (live[field] or address) == address then
      live[field] = address
      table.insert(writes, field)
      table.insert(writes, lease)
    end
  end
  redis.call('HSET', key, unpack(writes))
end

local nodes, owners, roles = {}, {}, {}
for field, holder in pairs(live) do
  if string.sub(field, 1, 5) == 'node:' then
    table.insert(nodes, holder)
  elseif string.sub(field, 1, 6) ~= 'shard:' then
    table.insert(roles, field)
  end
end
for shard = 1, shards do
  owners[shard] = live['shard:' .. (shard - 1)] or false
end
return {now, nodes, owners, roles}
