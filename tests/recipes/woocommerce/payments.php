<?php
/**
 * Plugin Name: Payments for Ropeline's test
 * Description: Two ways to pay that take no money. Anyone can mark an order as paid, so never put this in a real shop.
 * Requires Plugins: woocommerce
 */

use Automattic\WooCommerce\Blocks\Payments\Integrations\AbstractPaymentMethodType;

const ROPELINE_TEST_PAYMENTS = ['test_card' => 'Test card', 'test_site' => 'Test payment site'];

add_filter('woocommerce_payment_gateways', function (array $gateways): array {
    foreach (ROPELINE_TEST_PAYMENTS as $id => $title) {
        $gateways[] = new class($id, $title) extends WC_Payment_Gateway {
            public function __construct(string $id, string $title)
            {
                $this->id = $id;
                $this->title = $this->method_title = $title;
            }

            public function process_payment($order_id): array
            {
                $order = wc_get_order($order_id);
                return $this->id === 'test_card' ? $this->charge_card($order) : $this->send_to_site($order);
            }

            /** Takes a second, as a bank does. It declines a buyer whose last name is Declined. */
            private function charge_card(WC_Order $order): array
            {
                sleep(1);
                if ($order->get_billing_last_name() === 'Declined') {
                    $order->update_status('failed');
                    wc_add_notice('The card was declined.', 'error');
                    return ['result' => 'failure'];
                }
                $order->payment_complete();
                WC()->cart->empty_cart();
                return ['result' => 'success', 'redirect' => $this->get_return_url($order)];
            }

            private function send_to_site(WC_Order $order): array
            {
                $payment = ['order' => $order->get_id(), 'return' => $this->get_return_url($order)];
                return ['result' => 'success', 'redirect' => 'http://pay.example/?' . http_build_query($payment)];
            }
        };
    }
    return $gateways;
});

// The payment site sends its notices where PayPal does, as a form with `invoice` and `payment_status`.
add_action('woocommerce_api_wc_gateway_paypal', function (): void {
    $order = wc_get_order(absint($_POST['invoice'] ?? 0));
    if ($order && $order->get_payment_method() === 'test_site') {
        $_POST['payment_status'] === 'Completed' ? $order->payment_complete() : $order->update_status('failed');
        exit;
    }
}, 1);

// The block checkout shows only the ways to pay that a script has registered.
add_action('woocommerce_blocks_payment_method_type_registration', function ($registry): void {
    foreach (ROPELINE_TEST_PAYMENTS as $id => $title) {
        $registry->register(new class($id, $title) extends AbstractPaymentMethodType {
            public function __construct(string $id, private string $title)
            {
                $this->name = $id;
            }

            public function initialize(): void
            {
            }

            public function get_payment_method_script_handles(): array
            {
                $method = wp_json_encode(['name' => $this->name, 'label' => $this->title, 'ariaLabel' => $this->title]);
                $rest = 'content: wp.element.createElement("p"), edit: wp.element.createElement("p"), canMakePayment: () => true';
                if (wp_register_script($this->name, false, ['wc-blocks-registry', 'wp-element'], null, true)) {
                    wp_add_inline_script($this->name, "wc.wcBlocksRegistry.registerPaymentMethod({ ...$method, $rest });");
                }
                return [$this->name];
            }
        });
    }
});
