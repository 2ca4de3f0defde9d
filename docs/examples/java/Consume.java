import com.fasterxml.jackson.databind.ObjectMapper;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import java.sql.DriverManager;
import java.util.concurrent.LinkedBlockingQueue;

/** Write one invoice for each order, however often its event arrives. */
public class Consume {
    public static void main(String[] args) throws Exception {
        var json = new ObjectMapper();
        var factory = new ConnectionFactory();
        factory.setUri(System.getenv("AMQP_URL"));

        try (var broker = factory.newConnection();
             var database = DriverManager.getConnection(System.getenv("JDBC_URL"));
             var firstTime = database.prepareStatement("SELECT inbox.first_time('billing', ?)");
             var insert = database.prepareStatement("INSERT INTO invoice VALUES (?, ?)")) {
            database.setAutoCommit(false);
            var deliveries = new LinkedBlockingQueue<Delivery>();
            var channel = broker.createChannel();
            channel.basicQos(100);
            channel.basicConsume("billing", false, (tag, delivery) -> deliveries.add(delivery), tag -> {});

            while (true) {
                var delivery = deliveries.take();
                var event = json.readTree(delivery.getBody());
                firstTime.setString(1, delivery.getProperties().getMessageId());
                var result = firstTime.executeQuery();
                if (result.next() && result.getBoolean(1)) {
                    insert.setLong(1, event.get("order").asLong());
                    insert.setString(2, event.get("note").asText());
                    insert.executeUpdate();
                }
                database.commit();
                channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false); // only after the commit
            }
        }
    }
}
