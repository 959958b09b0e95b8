#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace escrow::secrets {

// The DER integers of a valid RSA private key, `size` bytes in all, that depend on `modulus_like` alone. The
// modulus has its length and its first bytes, of which the very first must be 0xc0. Nothing if none fits.
// Finding the primes takes tens of milliseconds for 2,048 bits, so results are cached. Safe from any thread.
std::optional<std::string> made_up_rsa_key(std::string_view modulus_like, size_t size);

}  // namespace escrow::secrets
