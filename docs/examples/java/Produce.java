import com.fasterxml.jackson.databind.ObjectMapper;
import java.sql.DriverManager;
import java.util.Map;

/** Produce ORDER_ID NOTE: place an order, and announce it in the same transaction. */
public class Produce {
    public static void main(String[] args) throws Exception {
        long order = Long.parseLong(args[0]);
        String note = args[1];
        var json = new ObjectMapper();

        // setString binds a varchar. The payload may be text, but the headers need their cast.
        try (var database = DriverManager.getConnection(System.getenv("JDBC_URL"));
             var insert = database.prepareStatement("INSERT INTO orders VALUES (?, ?)");
             var enqueue = database.prepareStatement(
                 "SELECT outbox.enqueue('orders', 'order.placed', ?, ordering_key => ?, headers => ?::jsonb)")) {
            database.setAutoCommit(false);
            insert.setLong(1, order);
            insert.setString(2, note);
            insert.executeUpdate();

            enqueue.setString(1, json.writeValueAsString(Map.of("order", order, "note", note)));
            enqueue.setLong(2, order);
            enqueue.setString(3, json.writeValueAsString(Map.of("version", 1)));
            var result = enqueue.executeQuery();
            result.next();
            String messageId = result.getString(1);
            database.commit();
            System.out.println(messageId);
        }
    }
}
