#include "secrets/rsa_key.h"

#include <openssl/bn.h>
#include <openssl/err.h>

#include <map>
#include <vector>

#include "base/error.h"
#include "base/handle.h"
#include "base/mutex.h"

namespace escrow::secrets {
namespace {

using Number = Handle<BIGNUM, BN_free>;

constexpr BN_ULONG kUsualExponent = 65537;
constexpr BN_ULONG kMostExponents = 20'000;

void require(int result) {
  if (result != 1) fail("OpenSSL cannot compute a placeholder for an RSA key");
}

Number number_from(std::string_view bytes = "") {
  Number number(BN_bin2bn(reinterpret_cast<const unsigned char*>(bytes.data()),
                          static_cast<int>(bytes.size()), nullptr));
  require(number ? 1 : 0);
  return number;
}

std::string der_integer(const BIGNUM* number) {
  std::string bytes(BN_num_bits(number) / 8 + 1, '\0');
  BN_bn2binpad(number, reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
  std::string head = "\x02";
  if (bytes.size() >= 0x100) head += {'\x82', static_cast<char>(bytes.size() >> 8)};
  if (bytes.size() >= 0x80 && bytes.size() < 0x100) head += '\x81';
  return head + static_cast<char>(bytes.size()) + bytes;
}

// Raises `number` to the next prime. OpenSSL's own search takes no seed, and its test is far more thorough,
// and slower, than a key that protects nothing needs.
void raise_to_prime(BIGNUM* number, BN_CTX* context) {
  constexpr BN_ULONG kWindow = 1 << 14;
  const Number power = number_from();
  for (;;) {
    std::vector<bool> is_composite(kWindow);
    for (BN_ULONG divisor = 2; divisor < kWindow; divisor += divisor == 2 ? 1 : 2) {
      for (BN_ULONG at = (divisor - BN_mod_word(number, divisor)) % divisor; at < kWindow; at += divisor)
        is_composite[at] = true;
    }
    for (BN_ULONG at = 0; at < kWindow; ++at) {
      if (!is_composite[at]) {
        require(BN_mod_exp_mont_word(power.get(), 2, number, number, context, nullptr));
        if (BN_is_word(power.get(), 2) == 1) return;  // Fermat's test
      }
      require(BN_add_word(number, 1));
    }
  }
}

std::optional<std::string> compute_rsa_key(std::string_view modulus_like, size_t size) {
  const Handle<BN_CTX, BN_CTX_free> context(BN_CTX_new());
  const Number n = number_from(modulus_like);
  const Number p = number_from('\xe0' + std::string(modulus_like.substr(modulus_like.size() / 2 + 1)));
  const Number q = number_from();
  raise_to_prime(p.get(), context.get());
  require(BN_div(q.get(), nullptr, n.get(), p.get(), context.get()));
  // With a short coefficient, no choice of exponent below could reach the size of the longest keys.
  const Number coefficient = number_from();
  do {
    require(BN_add_word(q.get(), 1));
    raise_to_prime(q.get(), context.get());
    require(BN_mod_inverse(coefficient.get(), q.get(), p.get(), context.get()) ? 1 : 0);
  } while (BN_num_bits(coefficient.get()) < BN_num_bits(p.get()));
  require(BN_mul(n.get(), p.get(), q.get(), context.get()));
  const std::string primes = der_integer(p.get()) + der_integer(q.get());

  const Number totient = number_from();
  require(BN_sub_word(p.get(), 1));
  require(BN_sub_word(q.get(), 1));
  require(BN_mul(totient.get(), p.get(), q.get(), context.get()));
  // The private exponents vary in length with the public one, so try those until the key has the right size.
  const Number e = number_from();
  for (BN_ULONG i = 0; i < kMostExponents; ++i) {
    require(BN_set_word(e.get(), kUsualExponent + 2 * i));
    const Number d(BN_mod_inverse(nullptr, e.get(), totient.get(), context.get()));
    ERR_clear_error();
    if (!d) continue;
    std::string key = der_integer(number_from().get());  // the version
    key += der_integer(n.get()) + der_integer(e.get()) + der_integer(d.get()) + primes;
    for (const BIGNUM* order : {p.get(), q.get()}) {
      const Number exponent = number_from();
      require(BN_nnmod(exponent.get(), d.get(), order, context.get()));
      key += der_integer(exponent.get());
    }
    key += der_integer(coefficient.get());
    if (key.size() == size) return key;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> made_up_rsa_key(std::string_view modulus_like, size_t size) {
  static struct {
    Mutex mutex;
    std::map<std::pair<std::string, size_t>, std::optional<std::string>> keys GUARDED_BY(mutex);
  } cache;
  const MutexLock lock(cache.mutex);
  const std::pair key(std::string(modulus_like), size);
  const auto found = cache.keys.find(key);
  return found != cache.keys.end() ? found->second : cache.keys[key] = compute_rsa_key(modulus_like, size);
}

}  // namespace escrow::secrets
