-- The baseline's bid: check, lock, rank, record. KEYS: wallet, book, ledger. ARGV: a random number.
-- redis-benchmark draws bidders at random, so one who comes again raises, and every bid is accepted.
local wallet, book, ledger = KEYS[1], KEYS[2], KEYS[3]
local more = tonumber(ARGV[1]) + 1
if tonumber(redis.call('HGET', wallet, 'available') or 0) < more then
  return redis.error_reply('insufficient_balance')
end
redis.call('HINCRBY', wallet, 'available', -more)
redis.call('HINCRBY', wallet, 'locked', more)
local amount = redis.call('ZINCRBY', book, more, wallet)
redis.call('XADD', ledger, '*', 'type', 'LOCK', 'user', wallet, 'amount', more)
return amount
